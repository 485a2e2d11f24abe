seed: 0
device: auto
use_sim_time: false
robot:
  name: panda
  backend: sim
  state_timeout: 0.25
control:
  rate: 20.0
  action: tool
  tool_speed: 0.3
  joint_speed: 0.5
  max_lead: null
safety:
  speed_share: 0.4
  acceleration: 4.0
  workspace:
  - 0.25
  - -0.3
  - 0.017
  - 0.75
  - 0.3
  - 0.6
  floor_clearance: 0.005
  joint_low: null
  joint_high: null
  tracking_error: 0.3
  stall_error: 0.05
  reset_speed: 0.5
scene:
  table_height: 0.0
  tool_length: 0.0
  object_size:
  - 0.04
  - 0.04
  - 0.04
  object_mass: 0.1
  object_friction: 0.5
task:
  name: reach
  reward: sparse
  episode_steps: 50
  tolerance: 0.02
  start_region:
  - 0.35
  - -0.15
  - 0.05
  - 0.65
  - 0.15
  - 0.35
  goal_region:
  - 0.35
  - -0.15
  - 0.05
  - 0.65
  - 0.15
  - 0.35
env:
  id: null
  max_episode_steps: null
algo:
  name: sac
  learning_rate: 0.001
  buffer_size: 1000000
  batch_size: 128
  net_arch:
  - 8
  gamma: 0.95
  tau: 0.02
  policy_delay: 2
  updates_per_step: 4.0
  learning_starts: 50
  backup: bounded
  entropy_start: 0.1
  entropy_target: -0.5
  noise: normal
  noise_sigma: 0.2
  normalize: true
  relabel: 0.8
  differences: true
  filter: false
  focus: 0.5
  features: true
  mirror: true
  guide: 0.7
train:
  steps: 200
  minutes: null
  stop_at_success: null
  init_from: null
  policy_lag: 2
  max_restarts: 3
  log_every_steps: 100
eval:
  every_steps: 100
  episodes: 2
checkpoint:
  every_steps: 1000
  keep: 3
ros:
  joint_names: null
  finger_name: null
  base_frame: null
  joint_states: joint_states
  gripper_states: null
  controller: trajectory
  trajectory_topic: joint_trajectory_controller/joint_trajectory
  position_topic: forward_position_controller/commands
  position_rate: 100.0
  gripper_topic: gripper_controller/commands
  gripper_action: null
  object_pose: object_pose
  goal: goal
  robot_description: robot_description
  estop: estop
  reset: home
  reset_service: reset
  lockstep: false
sim:
  motor_gain: 50.0
  command_delay: 0.0
  state_rate: 100.0
  latency: 0.0
  jitter: 0.0
  drop: 0.0
  noise: 0.0
  shuffle: false
  gui: false
