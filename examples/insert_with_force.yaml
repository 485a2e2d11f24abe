# rl_node train --config examples/insert_with_force.yaml
robot:
  name: kuka_iiwa
task:
  name: insert
senses:
  wrench: true
safety:
  max_force: 30  # N
control:
  tool_speed: 0.05  # m/s: slow enough to feel a touch before it passes the limit
train:
  steps: 25000
