robot:
  name: kuka_iiwa
task:
  name: reach
algo:
  net_arch: [64, 64]
  filter: false  # staying at the goal is most of this task
train:
  steps: 3000
eval:
  every_steps: 1000
