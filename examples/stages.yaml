# rl_node train --config examples/stages.yaml
algo:
  net_arch: [128, 128]
train:
  stages:
    - {task.name: reach, train.steps: 2000}
    - {task.name: reach, train.steps: 2000, random.level: extreme}
    - {task.name: push, train.steps: 10000}
