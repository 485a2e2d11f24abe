robot:
  name: panda
task:
  name: pick_place
