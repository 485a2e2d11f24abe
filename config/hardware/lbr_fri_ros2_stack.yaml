# A KUKA LBR iiwa 14 under lbr_fri_ros2_stack, with its default robot_name `lbr`. Not tried on hardware.
robot:
  name: kuka_iiwa
  backend: ros
ros:
  joint_names: [lbr_A1, lbr_A2, lbr_A3, lbr_A4, lbr_A5, lbr_A6, lbr_A7]
  base_frame: lbr_link_0
  joint_states: lbr/joint_states
  trajectory_topic: lbr/joint_trajectory_controller/joint_trajectory
  position_topic: lbr/forward_position_controller/commands
  robot_description: lbr/robot_description
