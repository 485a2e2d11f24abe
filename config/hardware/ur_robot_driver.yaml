# A UR5e under ur_robot_driver, with no tf_prefix. Not tried on hardware.
robot:
  name: ur5e
  backend: ros
ros:
  # From Lyrical on, the driver's default is joint_trajectory_controller/joint_trajectory.
  trajectory_topic: scaled_joint_trajectory_controller/joint_trajectory
  wrench: force_torque_sensor_broadcaster/wrench
