from glob import glob

from setuptools import find_packages, setup

SHARE = "share/rl_node"
ROS_WHEELS = ("rclpy", "rmw-fastrtps-cpp", "common-interfaces", "rosgraph-msgs", "lifecycle-msgs")
EXTRAS = {
    "bags": ["rosbags>=0.10.11"],
    "minari": ["minari[hdf5]>=0.5"],
    "ray": ["ray[tune]>=2.43", "optuna>=4"],
    "report": ["matplotlib>=3.6"],
    "video": ["imageio-ffmpeg"],
    "wandb": ["wandb>=0.19"],
}

setup(
    name="rl_node",
    version="0.3.1",
    description="Teach a robot arm a task by reinforcement learning, and serve the policy over ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["rl_node*"]),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/rl_node"]),
        (SHARE, ["package.xml"]),
        *(
            (f"{SHARE}/{folder}", glob(f"{folder}/*.*"))
            for folder in ("launch", "config", "config/robots", "config/hardware", "models")
        ),
    ],
    install_requires=[
        "cloudpickle>=2",
        "filelock>=3.12",
        "gymnasium>=1.0",
        "imageio>=2.30",
        "ml-dtypes!=0.7.0; python_version < '3.14'",  # onnx imports it, and under numpy 2.4 it takes a second to load
        "numpy>=1.21",
        "onnx>=1.15",
        "onnxruntime>=1.17",
        "pillow>=10.1",
        "pybullet>=3.2.6",
        "pydantic>=2.6",
        "pyyaml>=5.4",
        "rich>=13",
        "safetensors>=0.4",
        "stable-baselines3>=2.7",
        "tensorboard>=2.15",
        "threadpoolctl>=3.1",
        "typer>=0.15",
        "xacro>=2",
    ],
    extras_require={
        "ros-wheels": [
            f"ros-jazzy-{name}; sys_platform == 'linux' and platform_machine == 'x86_64'" for name in ROS_WHEELS
        ],
        **EXTRAS,
        "test": [
            *(library for libraries in EXTRAS.values() for library in libraries),
            "hypothesis",
            "import-linter",
            "mypy",
            "panda-gym",
            "pygame-ce",
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "ruff",
            "sb3-contrib",
            "types-PyYAML",
        ],
    },
    entry_points={
        "console_scripts": [
            "rl_node = rl_node.cli.main:main",
            *(f"{name} = rl_node.cli.main:{name}" for name in ("rl_train", "rl_policy", "rl_sim", "rl_sil")),
        ]
    },
)
