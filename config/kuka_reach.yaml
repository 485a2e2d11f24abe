robot:
  name: kuka_iiwa
task:
  name: reach
