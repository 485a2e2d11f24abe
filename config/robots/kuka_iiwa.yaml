# KUKA LBR iiwa 14, without a gripper. Limits are those of lbr_fri_ros2_stack's description.
name: kuka_iiwa
urdf: pybullet_data://kuka_iiwa/model.urdf
base_frame: lbr_iiwa_link_0
joints: [lbr_iiwa_joint_1, lbr_iiwa_joint_2, lbr_iiwa_joint_3, lbr_iiwa_joint_4, lbr_iiwa_joint_5, lbr_iiwa_joint_6,
         lbr_iiwa_joint_7]
low: [-2.967, -2.094, -2.967, -2.094, -2.967, -2.094, -3.054]  # rad
high: [2.967, 2.094, 2.967, 2.094, 2.967, 2.094, 3.054]  # rad
speed: [1.483, 1.483, 1.745, 1.308, 2.268, 2.356, 2.356]  # rad/s
posture: [0.0, 0.6, 0.0, -1.6, 0.0, 0.941593, 0.0]  # rad; the tool points down
tool_link: lbr_iiwa_link_7
tool_offset: [0.0, 0.0, 0.045]  # m: from that link's frame to the true flange
link_radius: 0.09  # m
outline:  # m, in the tool's frame: the rim of the flange
  - [0.055, 0.0, 0.0]
  - [-0.055, 0.0, 0.0]
  - [0.0, 0.055, 0.0]
  - [0.0, -0.055, 0.0]
centre: [0.58, 0.0]  # m: x and y around which tasks are laid out
workspace: [0.35, -0.3, 0.01, 0.8, 0.3, 0.7]  # m; heights are above the table
