robot:
  name: panda
task:
  name: pick_place
algo:
  gamma: 0.98
train:
  steps: 25000
