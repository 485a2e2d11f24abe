# UFACTORY's xArm6, as pybullet_data has it. Joints and limits come from the URDF.
urdf: pybullet_data://xarm/xarm6_robot.urdf
tool_link: link6
posture: [0.0, -0.1, -1.2, 0.0, 1.3, 0.0]  # rad; the tool points down
centre: [0.42, 0.0]  # m: x and y around which tasks are laid out
workspace: [0.18, -0.27, 0.01, 0.66, 0.27, 0.3]  # m; heights are above the table
