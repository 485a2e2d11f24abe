# Franka Research 3 with its hand, from the franka_description package, which also gives the limits.
urdf: package://franka_description/robots/fr3/fr3.urdf.xacro
xacro_args: {hand: true}
base_frame: fr3_link0
tool_link: fr3_hand_tcp
posture: [0.0, 0.0, 0.0, -2.2, 0.0, 2.2, 0.785398]  # rad; the tool points down
link_radius: 0.07  # m
outline:  # m, in the tool's frame: the fingertips, then the corners of the hand
  - [0.0, 0.055, 0.009]
  - [0.0, -0.055, 0.009]
  - [0.033, 0.105, -0.037]
  - [0.033, -0.105, -0.037]
  - [-0.033, 0.105, -0.037]
  - [-0.033, -0.105, -0.037]
centre: [0.5, 0.0]  # m: x and y around which tasks are laid out
workspace: [0.25, -0.3, 0.017, 0.75, 0.3, 0.6]  # m; heights are above the table
gripper:
  joints: [fr3_finger_joint1, fr3_finger_joint2]
  open: 0.04  # m, each finger
  speed: 0.05  # m/s, each finger
  force: 20.0  # N
