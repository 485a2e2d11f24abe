"""Every setting, with its unit and valid range. docs/settings.md is generated from this file."""

from typing import Annotated, Any, Literal

from pydantic import Field

from rl_node.config.section import Box, Section, Vector

Name = Annotated[str, Field(min_length=1)]
Topic = Annotated[str, Field(pattern=r"^(/|~/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$")]
Width = Annotated[int, Field(ge=1, le=4096)]


def setting(default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, **bounds)


class RobotSettings(Section):
    name: Name = setting("panda", "`panda`, `kuka_iiwa` or an arm's YAML file.")
    backend: Literal["sim", "ros"] = setting("sim", "PyBullet, or an arm behind ROS topics.")
    state_timeout: float = setting(0.25, "Age (s) at which a state is stale and stops the arm.", gt=0, le=10)


class ControlSettings(Section):
    rate: float = setting(20.0, "Commands a second (Hz).", ge=1, le=200)
    action: Literal["tool", "joint"] = setting("tool", "Whether actions displace the tool or each joint.")
    tool_speed: float = setting(0.3, "Top tool speed (m/s), and the speed of a tool action of 1.", gt=0, le=2)
    joint_speed: float = setting(0.5, "Speed (rad/s) of a joint action of 1.", gt=0, le=5)
    max_lead: float | None = setting(None, "How far (m) tool actions may put the target from the tool.", gt=0, le=1)


class SafetySettings(Section):
    speed_share: float = setting(0.4, "Share of each joint's rated speed that is allowed.", ge=0.01, le=1)
    acceleration: float = setting(4.0, "Top joint acceleration (rad/s²).", ge=0.1, le=50)
    workspace: Box | None = setting(None, "Box (m) that the tool stays in. Default: the arm's.")
    floor_clearance: float = setting(0.005, "Gap (m) that every link keeps above the table.", ge=0, le=1)
    joint_low: list[float] | None = setting(None, "Lowest joint positions (rad); only narrows the arm's.")
    joint_high: list[float] | None = setting(None, "Highest joint positions (rad); only narrows the arm's.")
    tracking_error: float = setting(0.3, "Lag (rad) of a joint behind its target that stops the arm.", gt=0, le=2)
    stall_error: float = setting(0.05, "Lag (rad) that stops an arm which has ceased to close it.", gt=0, le=2)
    reset_speed: float = setting(0.5, "Share of the top speeds at which a reset moves.", ge=0.05, le=1)


class SceneSettings(Section):
    table_height: float = setting(0.0, "Height (m) of the table top in the base frame.", ge=-2, le=2)
    tool_length: float = setting(0.0, "Length (m) of a 2 cm thick rod that extends the tool.", ge=0, le=0.5)
    object_size: Vector = setting([0.04, 0.04, 0.04], "Edges (m) of the box that is pushed or picked.")
    object_mass: float = setting(0.1, "Its mass (kg).", gt=0, le=50)
    object_friction: float = setting(0.5, "Its coefficient of friction.", ge=0, le=5)


class TaskSettings(Section):
    name: Literal["reach", "push", "pick_place", "insert"] = setting("reach", "What the arm learns.")
    reward: Literal["sparse", "dense"] = setting("sparse", "-1 until the goal is met, or minus the distance (m).")
    episode_steps: int | None = setting(None, "Control periods an episode. Default: the task's.", ge=1, le=100_000)
    tolerance: float | None = setting(None, "Distance (m) that counts as success. Default: the task's.", gt=0, le=1)
    start_region: Box | None = setting(None, "Box (m) where the tool or the object starts. Default: the task's.")
    goal_region: Box | None = setting(None, "Box (m) of the goals. Default: the task's.")


class EnvSettings(Section):
    id: str | None = setting(None, "A gymnasium id, or `module:Id`, in place of robot and task.")
    max_episode_steps: int | None = setting(None, "Its time limit. Default: its own, or else 1000.", ge=1, le=100_000)


class AlgoSettings(Section):
    name: Literal["sac", "td3"] = setting("sac", "The algorithm.")
    learning_rate: float = setting(1e-3, "Adam's step size.", gt=0, le=1)
    buffer_size: int = setting(1_000_000, "Newest steps that the replay keeps.", ge=100, le=100_000_000)
    batch_size: int | None = setting(None, "Samples an update. Default: 128 with goals, else 256.", ge=2, le=65_536)
    net_arch: list[Width] = setting([128, 128], "Hidden layers of actor and critics.", min_length=1, max_length=8)
    gamma: float | None = setting(None, "Discount. Default: 0.95 with goals, else 0.99.", ge=0, lt=1)
    tau: float = setting(0.02, "Share by which the target networks follow.", gt=0, le=1)
    policy_delay: int = setting(2, "Critic updates for each update of actor and targets.", ge=1, le=100)
    updates_per_step: float | None = setting(
        None, "Updates a step. Default: 4 with goals, else 1; on `ros`, 16.", gt=0, le=100
    )
    learning_starts: int | None = setting(None, "Random steps before learning. Default: 200; warm starts, 0.", ge=0)
    backup: Literal["standard", "bounded"] | None = setting(
        None,
        "`standard`: the lower critic, with entropy. `bounded`: the critics' mean, without entropy, clamped to "
        "the returns that are possible. Default: `bounded` with goals.",
    )
    entropy_start: float = setting(0.1, "SAC's first entropy coefficient.", gt=0, le=100)
    entropy_target: float = setting(-0.5, "Entropy (nats) that SAC aims at, for each action.", ge=-20, le=0.69)
    noise: Literal["normal", "ou"] = setting("normal", "TD3's exploration noise; `ou` is Ornstein-Uhlenbeck.")
    noise_sigma: float = setting(0.2, "Its deviation, where actions span -1 to 1.", ge=0, le=2)
    normalize: bool = setting(True, "Scale the networks' inputs by running statistics.")
    relabel: float = setting(0.8, "Share of samples given a goal achieved later in their episode.", ge=0, le=1)
    differences: bool = setting(True, "Give the networks positions relative to the achieved goal.")
    approach: bool = setting(True, "Without hints: find what the actions move, stress it, and guide it to the object.")
    filter: bool = setting(True, "Drop most samples whose goal is met before the action.")
    focus: float = setting(0.5, "Share of samples from steps after which the achieved goal moves.", ge=0, le=1)
    features: bool = setting(True, "Use the task's hints on where tool and object are in the observation.")
    mirror: bool = setting(True, "Flip samples across the task's planes of symmetry.")
    guide: float = setting(0.7, "Share of early episodes that the task's guide begins.", ge=0, le=1)


class TrainSettings(Section):
    steps: int = setting(20_000, "The run's total; it ends with the episode that reaches it.", ge=1)
    minutes: float | None = setting(None, "Stop at this total time. On the `ros` backend it is arm time.", gt=0)
    stop_at_success: float | None = setting(None, "Stop when an evaluation shows this rate (0.95).", gt=0, le=1)
    init_from: str | None = setting(None, "A run folder, policy file or shipped name that a new run starts from.")
    policy_lag: int = setting(2, "Episode k is played with the weights from after episode k - this.", ge=1, le=64)
    max_restarts: int = setting(3, "Times that one episode is played again after a crash.", ge=0, le=100)
    log_every_steps: int = setting(500, "Steps between rows of progress.", ge=1)


class EvalSettings(Section):
    every_steps: int | None = setting(None, "Steps between evaluations; 0: none. Default: 2500, on `ros` 0.", ge=0)
    episodes: int = setting(50, "Episodes in each.", ge=1, le=100_000)


class CheckpointSettings(Section):
    every_steps: int = setting(1000, "Steps between checkpoints.", ge=1)
    keep: int = setting(3, "Newest checkpoints that are kept.", ge=1)


class RosSettings(Section):
    joint_names: list[Name] | None = setting(None, "The driver's names for the arm's joints, base first.")
    finger_name: str | None = setting(None, "The driver's name for one finger joint.")
    base_frame: str | None = setting(None, "The driver's name for the base frame.")
    joint_states: Topic = setting("joint_states", "JointState from the arm.")
    gripper_states: Topic | None = setting(None, "JointState from the gripper, if it has a topic of its own.")
    controller: Literal["trajectory", "position"] = setting("trajectory", "The kind of controller to command.")
    trajectory_topic: Topic = setting("joint_trajectory_controller/joint_trajectory", "JointTrajectory to the arm.")
    position_topic: Topic = setting("forward_position_controller/commands", "Float64MultiArray to the arm.")
    position_rate: float = setting(100.0, "Rate (Hz) of the interpolated `position` commands.", ge=1, le=1000)
    gripper_topic: Topic = setting("gripper_controller/commands", "Float64MultiArray: one finger's position (m).")
    gripper_action: Topic | None = setting(None, "A GripperCommand action, in place of that topic.")
    object_pose: Topic = setting("object_pose", "PoseStamped of the object.")
    goal: Topic = setting("goal", "PoseStamped of a goal to serve.")
    robot_description: Topic = setting("robot_description", "The driver's URDF, compared with the arm's if present.")
    estop: Topic = setting("estop", "Bool; true stops the arm and blocks activation.")
    reset: Literal["home", "service", "operator"] = setting(
        "home", "After going home: nothing more, call `ros.reset_service`, or wait for a call to `~/proceed`."
    )
    reset_service: Topic = setting("reset", "A Trigger service that restores the scene.")
    lockstep: bool = setting(False, "Set on `rl_sim` and its user: time advances with each command.")


class ServeSettings(Section):
    goal_timeout: float = setting(10.0, "Time (s) after which a goal is given up.", gt=0, le=3600)
    dry_run: bool = setting(False, "Publish `~/action` and no commands.")


class SimSettings(Section):
    motor_gain: float = setting(50.0, "Rate (1/s) at which a joint closes its error.", ge=0, le=1000)
    command_delay: float = setting(0.0, "Time (s) before a command takes effect.", ge=0, le=10)
    state_rate: float = setting(100.0, "`rl_sim`: states published a second (Hz).", ge=1, le=1000)
    latency: float = setting(0.0, "`rl_sim`: delay (s) of every message, in each direction.", ge=0, le=10)
    jitter: float = setting(0.0, "`rl_sim`: further random delay (s), up to this.", ge=0, le=10)
    drop: float = setting(0.0, "`rl_sim`: share of messages lost, in each direction.", ge=0, le=1)
    noise: float = setting(0.0, "`rl_sim`: deviation of joint (rad) and object (m) readings.", ge=0, le=1)
    shuffle: bool = setting(False, "`rl_sim`: publish the joints in random order.")
    gui: bool = setting(False, "`rl_sim`: show a window.")


class SilSettings(Section):
    goals: int = setting(20, "Goals to send.", ge=1, le=100_000)
    threshold: float = setting(0.9, "Share of them that must be reached.", ge=0, le=1)
    junit: str | None = setting(None, "A JUnit XML file to write.")
    external: bool = setting(False, "Drive a simulator that is already running, instead of a private `rl_sim`.")


class Settings(Section):
    seed: int = setting(0, "Decides everything random.", ge=0, lt=2**63)
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "Where updates run.")
    autostart: bool = setting(False, "Activate once, as soon as the arm is there and passes the checks.")
    use_sim_time: bool = setting(False, "Follow `/clock`; `rl_sim` publishes it.")
    robot: RobotSettings = Field(default_factory=RobotSettings)
    control: ControlSettings = Field(default_factory=ControlSettings)
    safety: SafetySettings = Field(default_factory=SafetySettings)
    scene: SceneSettings = Field(default_factory=SceneSettings)
    task: TaskSettings = Field(default_factory=TaskSettings)
    env: EnvSettings = Field(default_factory=EnvSettings)
    algo: AlgoSettings = Field(default_factory=AlgoSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    eval: EvalSettings = Field(default_factory=EvalSettings)
    checkpoint: CheckpointSettings = Field(default_factory=CheckpointSettings)
    ros: RosSettings = Field(default_factory=RosSettings)
    serve: ServeSettings = Field(default_factory=ServeSettings)
    sim: SimSettings = Field(default_factory=SimSettings)
    sil: SilSettings = Field(default_factory=SilSettings)

    @property
    def on_topics(self) -> bool:
        return self.robot.backend == "ros"

    @property
    def real_time(self) -> bool:
        return self.on_topics and not self.ros.lockstep

    def flat(self, *prefixes: str) -> dict[str, Any]:
        """The values by dotted key: all of them, or those whose key starts with one of `prefixes`."""
        values: dict[str, Any] = {}
        for name, value in self.model_dump().items():
            values |= {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {name: value}
        return {key: value for key, value in values.items() if key.startswith(prefixes or "")}
