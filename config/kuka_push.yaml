robot:
  name: kuka_iiwa
task:
  name: push
algo:
  gamma: 0.98
train:
  steps: 25000
scene:
  tool_length: 0.12
