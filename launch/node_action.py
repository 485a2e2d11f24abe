"""Shared by the launch files, which cannot import rl_node: `ros2 launch` runs outside its virtual environment."""

import signal

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

NOT_SETTINGS = ("namespace", "global_params", "ros_namespace", "ros_remaps", "launch-prefix", "launch-prefix-filter")
ASKED_TO_END = (-signal.SIGINT, -signal.SIGTERM)


def describe(executable, namespace="", restarts=0, **arguments):
    """One node, with every launch argument as a parameter. The node checks them, so a misspelt key is refused."""

    def start(context, restarts_left=restarts):
        given = {key: value for key, value in context.launch_configurations.items() if key not in NOT_SETTINGS}
        given |= {"respawned": "true"} if restarts_left < restarts else {}

        def on_exit(event, context):
            crashed = event.returncode == 1 or event.returncode < 0
            if context.is_shutdown or event.returncode in (0, *ASKED_TO_END):
                return None
            if crashed and restarts_left:
                return start(context, restarts_left - 1)
            raise RuntimeError(f"{executable} ended with exit status {event.returncode}")  # or launch would exit 0

        node = Node(
            package="rl_node",
            executable=executable,
            namespace=context.launch_configurations["namespace"] or None,
            parameters=[{key: ParameterValue(str(value), value_type=str) for key, value in given.items()}],
            output="screen",
            on_exit=on_exit,
        )
        return [node]

    arguments["config"] = "Presets or YAML files, joined by commas. Any setting can be given as KEY:=VALUE too."
    return LaunchDescription(
        [
            DeclareLaunchArgument("namespace", default_value=namespace, description="The node's namespace."),
            *(DeclareLaunchArgument(name, default_value="", description=text) for name, text in arguments.items()),
            OpaqueFunction(function=start),
        ]
    )
