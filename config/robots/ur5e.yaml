# Universal Robots UR5e, without a gripper, from the ur_description package, which also gives the limits.
# For a calibrated arm, copy this file and add its calibration as `kinematics_params`.
urdf: package://ur_description/urdf/ur.urdf.xacro
xacro_args: {name: ur5e, ur_type: ur5e}
base_frame: base_link
tool_link: tool0
posture: [-0.27, -1.45, 1.95, -2.070796, -1.570796, 0.0]  # rad; the tool points down
link_radius: 0.06  # m
centre: [0.5, 0.0]  # m: x and y around which tasks are laid out
workspace: [0.28, -0.3, 0.01, 0.75, 0.3, 0.6]  # m; heights are above the table
