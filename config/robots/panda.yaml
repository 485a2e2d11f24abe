# Franka Emika Panda with its hand. Limits are the maker's, from franka_description.
name: panda
urdf: pybullet_data://franka_panda/panda.urdf
base_frame: panda_link0
joints: [panda_joint1, panda_joint2, panda_joint3, panda_joint4, panda_joint5, panda_joint6, panda_joint7]
low: [-2.8973, -1.7628, -2.8973, -3.0718, -2.8973, -0.0175, -2.8973]  # rad
high: [2.8973, 1.7628, 2.8973, -0.0698, 2.8973, 3.7525, 2.8973]  # rad
speed: [2.175, 2.175, 2.175, 2.175, 2.61, 2.61, 2.61]  # rad/s
posture: [0.0, 0.0, 0.0, -2.2, 0.0, 2.2, 0.785398]  # rad; the tool points down
tool_link: panda_grasptarget
link_radius: 0.07  # m
outline:  # m, in the tool's frame: the fingertips, then the corners of the hand
  - [0.0, 0.055, 0.008]
  - [0.0, -0.055, 0.008]
  - [0.033, 0.105, -0.038]
  - [0.033, -0.105, -0.038]
  - [-0.033, 0.105, -0.038]
  - [-0.033, -0.105, -0.038]
centre: [0.5, 0.0]  # m: x and y around which tasks are laid out
workspace: [0.25, -0.3, 0.017, 0.75, 0.3, 0.6]  # m; heights are above the table
gripper:
  joints: [panda_finger_joint1, panda_finger_joint2]
  open: 0.04  # m, each finger
  speed: 0.05  # m/s, each finger
  force: 20.0  # N
