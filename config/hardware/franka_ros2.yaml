# An FR3 under franka_ros2, with franka_fr3_moveit_config's trajectory controller. Not tried on hardware.
# The FR3 has the Panda's kinematics, so it runs the Panda's policies, within the ranges that both have.
robot:
  name: panda
  backend: ros
safety:
  joint_low: [-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159]
  joint_high: [2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159]
ros:
  joint_names: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
  finger_name: fr3_finger_joint1
  base_frame: fr3_link0
  # Not `joint_states`: that is a re-stamped copy, which looks fresh when the arm is gone.
  joint_states: franka/joint_states
  gripper_states: franka_gripper/joint_states
  # An effort controller. The arm's position interface aborts on small steps, so keep `controller: trajectory`.
  controller: trajectory
  trajectory_topic: fr3_arm_controller/joint_trajectory
  gripper_action: franka_gripper/gripper_action
