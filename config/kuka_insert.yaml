robot:
  name: kuka_iiwa
task:
  name: insert
algo:
  gamma: 0.98
train:
  steps: 25000
scene:
  tool_length: 0.12  # the peg
control:
  tool_speed: 0.1
  max_lead: 0.008  # bounds how hard the peg presses on the socket
safety:
  floor_clearance: 0.001
  workspace: [0.45, -0.13, 0.003, 0.71, 0.13, 0.3]
