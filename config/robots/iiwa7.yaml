# KUKA LBR iiwa 7, without a gripper, from the lbr_description package, which also gives the limits.
urdf: package://lbr_description/urdf/iiwa7/iiwa7.xacro
xacro_args: {robot_name: lbr}
base_frame: lbr_link_0
tool_link: lbr_link_ee
posture: [0.0, 0.55, 0.0, -1.6, 0.0, 0.991593, 0.0]  # rad; the tool points down
link_radius: 0.08  # m
outline: [[0.055, 0.0, 0.0], [-0.055, 0.0, 0.0], [0.0, 0.055, 0.0], [0.0, -0.055, 0.0]]  # m: the rim of the flange
centre: [0.58, 0.0]  # m: x and y around which tasks are laid out
workspace: [0.38, -0.3, 0.01, 0.78, 0.3, 0.65]  # m; heights are above the table
