robot:
  name: panda
task:
  name: reach
