robot:
  name: kuka_iiwa
task:
  name: push
scene:
  tool_length: 0.12
