robot:
  name: panda
task:
  name: push
