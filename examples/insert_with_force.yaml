# rl_node train --config examples/insert_with_force.yaml
robot:
  name: kuka_iiwa
task:
  name: insert
senses:
  wrench: true
safety:
  max_force: 30  # N
train:
  steps: 10000
