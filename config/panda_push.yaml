robot:
  name: panda
task:
  name: push
algo:
  gamma: 0.98
train:
  steps: 25000
