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
  object_clearance: 0.004
  joint_low: null
  joint_high: null
  tracking_error: 0.3
  stall_error: 0.05
  max_force: null
  reset_speed: 0.5
scene:
  mount: null
  home: null
  table_height: 0.0
  tool_length: 0.0
  tool_radius: 0.01
  tool_rpy: null
  object_shape: box
  object_size:
  - 0.04
  - 0.04
  - 0.04
  object_mass: 0.1
  object_friction: 0.5
  object_fragile: false
senses:
  wrench: false
  arrays: {}
random:
  level: none
  mass: null
  friction: null
  motor_gain: null
  delay: null
  noise: null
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
  padded: false
env:
  id: null
  max_episode_steps: null
  kwargs: {}
  wrappers: []
algo:
  name: sac
  baseline: false
  learning_rate: 0.001
  buffer_size: 1000000
  batch_size: 128
  net_arch:
  - 8
  policy_kwargs: {}
  max_grad_norm: null
  gamma: 0.95
  tau: 0.02
  policy_delay: 2
  updates_per_step: 4.0
  learning_starts: 100
  backup: bounded
  entropy_start: 0.1
  entropy_tuned: true
  entropy_target: -0.5
  information_target: 1.0
  schedule_updates: 2000
  noise: normal
  noise_sigma: 0.2
  normalize: true
  relabel: 0.8
  differences: true
  approach: true
  filter: false
  focus: 0.5
  features: true
  rest: 0.05
  smoothness: 0.0
  imitation: 5.0
  mirror: true
  guide: 0.7
train:
  steps: 200
  minutes: null
  stop_at_success: null
  init_from: null
  init_mode: adapt
  demos: f2
  stages: []
  callbacks: []
  policy_lag: 2
  max_restarts: 3
  log_every_steps: 100
eval:
  every_steps: 200
  episodes: 2
  clips: false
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
  object_frame: null
  object_offset: null
  object_hold: 0.25
  object_timeout: 2.0
  object_speed: 1.0
  wrench: wrench
  joy_axes:
  - 2
  - 1
  - 5
  joy_buttons:
  - 5
  - 1
  - 2
  success: null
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
  pose_noise: 0.0
  pose_rate: null
  occlusion: 0.0
  occlusion_every: 3.0
  shuffle: false
  gui: false
