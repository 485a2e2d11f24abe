robot:
  name: kuka_iiwa
task:
  name: insert
scene:
  tool_length: 0.12
safety:
  floor_clearance: 0.001
  workspace: [0.45, -0.13, 0.003, 0.71, 0.13, 0.3]
