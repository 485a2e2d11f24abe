# rl_node train --config examples/xarm6_push.yaml
robot:
  name: xarm6.yaml
task:
  name: push
  start_region: [0.32, -0.12, 0.13, 0.52, 0.12, 0.13]
  goal_region: [0.32, -0.12, 0.13, 0.52, 0.12, 0.13]
scene:
  table_height: 0.1
  tool_length: 0.12  # the stick
  object_size: [0.12, 0.08, 0.06]
  object_mass: 0.3
eval:
  every_steps: 5000
  episodes: 100  # enough to tell the best policy from the next
train:
  steps: 30000
