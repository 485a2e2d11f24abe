"""Every setting, with its unit and valid range. docs/settings.md is generated from this file."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from rl_node.config.policy_kwargs import PolicyKwargs, Width, check_policy_kwargs
from rl_node.config.section import Box, Pose, Section, Vector

Name = Annotated[str, Field(min_length=1)]
Topic = Annotated[str, Field(pattern=r"^(/|~/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*$")]
Keywords = dict[str, JsonValue]
Code = Name | Annotated[dict[Name, Keywords | None], Field(min_length=1, max_length=1)]
Edges = Annotated[list[Annotated[float, Field(gt=0, le=2)]], Field(min_length=3, max_length=3)]
Sense = Annotated[str, Field(pattern=r"^[A-Za-z]\w*$")]

TASK_NAMES = ("reach", "push", "pick_place", "insert")
OWN_KEYS = ("observation", "achieved_goal", "desired_goal", "wrench", "action", "mean", "spread", "memory")


def _range(least: float, most: float) -> Any:
    bounded = list[Annotated[float, Field(ge=least, le=most)]]
    return Annotated[bounded, Field(min_length=1, max_length=2), AfterValidator(lambda ends: [min(ends), max(ends)])]


def setting(default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, **bounds)


class RobotSettings(Section):
    name: Name = setting("panda", "`panda`, `kuka_iiwa`, `fr3`, `iiwa7`, `ur5e` or an arm's YAML file.")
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
    object_clearance: float | None = setting(
        0.004, "Gap (m) that the tool keeps above an object that it is to move. Unset, it may press on it.", ge=0, le=1
    )
    joint_low: list[float] | None = setting(None, "Lowest joint positions (rad); only narrows the arm's.")
    joint_high: list[float] | None = setting(None, "Highest joint positions (rad); only narrows the arm's.")
    tracking_error: float = setting(0.3, "Lag (rad) of a joint behind its target that stops the arm.", gt=0, le=2)
    stall_error: float = setting(0.05, "Lag (rad) that stops an arm which has ceased to close it.", gt=0, le=2)
    max_force: float | None = setting(None, "Force (N) at the wrist sensor that stops the arm.", gt=0, le=10_000)
    reset_speed: float = setting(0.5, "Share of the top speeds at which a reset moves.", ge=0.05, le=1)


class SceneSettings(Section):
    mount: Pose | None = setting(None, "Pose of the arm's base in the cell's frame, whose z points up.")
    home: list[float] | None = setting(None, "Joint positions (rad) that the arm prefers. Default: its posture.")
    table_height: float = setting(0.0, "Height (m) of the table top.", ge=-2, le=2)
    tool_length: float = setting(0.0, "Length (m) of a rod that extends the tool.", ge=0, le=0.5)
    tool_radius: float = setting(0.01, "Its radius (m).", ge=0.001, le=0.04)
    tool_rpy: Vector | None = setting(None, "Roll, pitch and yaw (rad) that the tool keeps. Default: as at home.")
    object_shape: Literal["box", "cylinder", "sphere"] = setting("box", "What is pushed or picked.")
    object_size: Edges = setting([0.04, 0.04, 0.04], "Its extent (m) along x, y and z.")
    object_mass: float = setting(0.1, "Its mass (kg).", gt=0, le=50)
    object_friction: float = setting(0.5, "Its coefficient of friction.", ge=0, le=5)
    object_fragile: bool = setting(False, "Pressing it into the table ends a simulated episode, as a force limit does.")

    @property
    def round_axes(self) -> int:
        """How many of the object's first extents are one diameter."""
        return {"box": 1, "cylinder": 2, "sphere": 3}[self.object_shape]

    @model_validator(mode="after")
    def _round_is_round(self) -> "SceneSettings":
        alike = self.round_axes
        if len(set(self.object_size[:alike])) > 1:
            raise ValueError(f"the first {alike} values of scene.object_size are a {self.object_shape}'s diameter")
        return self


class SensesSettings(Section):
    wrench: bool = setting(False, "Observe the wrist's force (N) and torque (N m), as the key `wrench`.")
    arrays: dict[Sense, Annotated[int, Field(ge=1, le=1024)]] = setting(
        {}, "Float64MultiArray topics to observe, each with its length: `{tactile: 12}`."
    )

    @field_validator("arrays")
    @classmethod
    def _new_keys(cls, arrays: dict[str, int]) -> dict[str, int]:
        if taken := arrays.keys() & OWN_KEYS:
            raise ValueError(f"the name {taken.pop()} is taken")
        return arrays


Factors, Gains, Delays, Noises = _range(0.01, 100), _range(0.01, 1000), _range(0, 10), _range(0, 1)


class RandomSettings(Section):
    level: Literal["none", "normal", "extreme"] = setting("none", "How much the physics vary between episodes.")
    mass: Factors | None = setting(None, "Range of a factor on object and tool mass. Default, and below: the level's.")  # type: ignore[valid-type]
    friction: Factors | None = setting(None, "Range of a factor on the object's friction.")  # type: ignore[valid-type]
    motor_gain: Gains | None = setting(None, "Range of `sim.motor_gain` (1/s).")  # type: ignore[valid-type]
    delay: Delays | None = setting(None, "Range of `sim.command_delay` (s).")  # type: ignore[valid-type]
    noise: Noises | None = setting(None, "Range of the deviation of joint (rad) and object (m) readings.")  # type: ignore[valid-type]


class TaskSettings(Section):
    name: Name = setting("reach", "`reach`, `push`, `pick_place`, `insert`, or your own as `module:Class`.")
    reward: Literal["sparse", "dense"] = setting("sparse", "-1 until the goal is met, or minus the distance (m).")
    episode_steps: int | None = setting(None, "Control periods an episode. Default: the task's.", ge=1, le=100_000)
    tolerance: float | None = setting(None, "Distance (m) that counts as success. Default: the task's.", gt=0, le=1)
    start_region: Box | None = setting(None, "Box (m) where the tool or the object starts. Default: the task's.")
    goal_region: Box | None = setting(None, "Box (m) of the goals. Default: the task's.")
    padded: bool = setting(False, "Observe and act with `pick_place`'s sizes, so that one network fits every task.")

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if ":" not in name and name.lower() not in TASK_NAMES:
            raise ValueError(f"a task is one of {', '.join(TASK_NAMES)}, or module:Class")
        return name if ":" in name else name.lower()


class EnvSettings(Section):
    id: str | None = setting(None, "A gymnasium id, or `module:Id`, in place of robot and task.")
    max_episode_steps: int | None = setting(None, "Its time limit. Default: its own, or else 1000.", ge=1, le=100_000)
    kwargs: Keywords = setting({}, "Keywords for `gymnasium.make`.")
    wrappers: list[Code] = setting([], "Innermost first: `module:Class` or `{module:Class: {keyword: value}}`.")


class AlgoSettings(Section):
    name: Literal["sac", "td3", "ddpg", "clac", "mirl"] = setting("sac", "The algorithm.")
    baseline: bool = setting(False, "Default to the published algorithm, with nothing that rl_node adds.")
    learning_rate: float = setting(1e-3, "Adam's step size.", gt=0, le=1)
    buffer_size: int = setting(1_000_000, "Newest steps that the replay keeps.", ge=100, le=100_000_000)
    batch_size: int | None = setting(None, "Samples an update. Default: 128 with goals, else 256.", ge=2, le=65_536)
    net_arch: list[Width] = setting([128, 128], "Hidden layers of actor and critics.", min_length=1, max_length=8)
    policy_kwargs: Annotated[Keywords, AfterValidator(check_policy_kwargs)] = setting(
        {}, "SB3's `net_arch`, `n_critics`, `activation_fn` and `optimizer_kwargs`."
    )
    max_grad_norm: float | None = setting(None, "Length to which each network's gradient is clipped.", gt=0)
    gamma: float | None = setting(None, "Discount. Default: 0.95 with goals, else 0.99.", ge=0, lt=1)
    tau: float = setting(0.02, "Share by which the target networks follow.", gt=0, le=1)
    policy_delay: int = setting(2, "Critic updates for each update of actor and targets; for DDPG, 1.", ge=1, le=100)
    updates_per_step: float | None = setting(
        None, "Updates a step. Default: 4 with goals, else 1; on `ros`, 16.", gt=0, le=100
    )
    learning_starts: int | None = setting(None, "Random steps before learning. Default: 200; warm starts, 0.", ge=0)
    backup: Literal["standard", "bounded"] | None = setting(
        None,
        "`standard`: the lower critic, with entropy. `bounded`: the critics' mean, without entropy, clamped to "
        "the returns that are possible. Default: `bounded` with goals.",
    )
    entropy_start: float = setting(0.1, "First coefficient of the entropy, or of the information.", gt=0, le=100)
    entropy_tuned: bool = setting(True, "SAC and CLAC tune that coefficient; otherwise it stays.")
    entropy_target: float = setting(-0.5, "Entropy (nats) that SAC aims at, for each action.", ge=-20, le=0.69)
    information_target: float = setting(1.0, "Information (nats) that CLAC aims at, for each action.", gt=0, le=20)
    schedule_updates: int = setting(2000, "Updates after which MIRL's coefficient has halved.", ge=1)
    noise: Literal["normal", "ou", "parameter"] = setting(
        "normal", "How TD3 and DDPG explore: `ou` is Ornstein-Uhlenbeck, and `parameter` perturbs the weights."
    )
    noise_sigma: float = setting(0.2, "Its deviation, where actions span -1 to 1.", ge=0, le=2)
    normalize: bool = setting(True, "Scale the networks' inputs by running statistics.")
    relabel: float = setting(0.8, "Share of samples given a goal achieved later in their episode.", ge=0, le=1)
    differences: bool = setting(True, "Give the networks positions relative to the achieved goal.")
    approach: bool = setting(True, "Without hints: find what the actions move, stress it, and guide it to the object.")
    filter: bool = setting(True, "Drop most samples whose goal is met before the action.")
    focus: float = setting(0.5, "Share of samples from steps after which the achieved goal moves.", ge=0, le=1)
    features: bool = setting(True, "Use the task's hints on where tool and object are in the observation.")
    rest: float = setting(0.05, "Pull towards no motion while the goal is met, times the horizon.", ge=0, le=100)
    smoothness: float = setting(0.0, "Cost to the actor of changing its action, anywhere.", ge=0, le=100)
    imitation: float = setting(5.0, "First pull towards demonstrated actions, times the horizon.", ge=0, le=100)
    mirror: bool = setting(True, "Flip samples across the task's planes of symmetry.")
    guide: float = setting(0.7, "Share of early episodes that a guide begins.", ge=0, le=1)

    @property
    def stochastic(self) -> bool:
        return self.name not in ("td3", "ddpg")

    @property
    def networks(self) -> PolicyKwargs:
        usual = {"net_arch": self.net_arch, "n_critics": 1 if self.name == "ddpg" else 2}
        return PolicyKwargs.model_validate(usual | self.policy_kwargs)

    @model_validator(mode="after")
    def _noise_fits(self) -> "AlgoSettings":
        if self.noise == "parameter" and self.stochastic:
            raise ValueError("algo.noise=parameter is for algo.name=td3 and ddpg")
        return self


class TrainSettings(Section):
    steps: int = setting(20_000, "The run's total; it ends with the episode that reaches it.", ge=1)
    minutes: float | None = setting(None, "Stop at this total time. On the `ros` backend it is arm time.", gt=0)
    stop_at_success: float | None = setting(None, "Stop when an evaluation shows this rate (0.95).", gt=0, le=1)
    init_from: str | None = setting(None, "A run folder, policy file or shipped name that a new run starts from.")
    init_mode: Literal["adapt", "continue"] = setting(
        "adapt", "`adapt` stays near that start, for a real arm. `continue` explores anew, and may change the task."
    )
    demos: str | None = setting(None, "Recorded episodes, or a run folder, from which half of each batch is drawn.")
    stages: list[Keywords] = setting([], "Settings for each of several runs, of which each continues the last.")
    callbacks: list[Code] = setting([], "SB3 callbacks, written like `env.wrappers`.")
    collectors: int = setting(1, "Processes that play episodes, of which `train.policy_lag` can be busy.", ge=1, le=64)
    address: str | None = setting(None, "A Ray cluster, on which the collectors then run.")
    wandb: str | None = setting(None, "A Weights & Biases project to log to.")
    policy_lag: int = setting(2, "Episode k is played with the weights from after episode k - this.", ge=1, le=64)
    max_restarts: int = setting(3, "Times that one episode is played again after a crash.", ge=0, le=100)
    log_every_steps: int = setting(500, "Steps between rows of progress.", ge=1)


class EvalSettings(Section):
    every_steps: int | None = setting(None, "Steps between evaluations; 0: none. Default: 2500, on `ros` 0.", ge=0)
    episodes: int = setting(50, "Episodes in each.", ge=1, le=100_000)
    clips: bool = setting(False, "Save a GIF of each one's first episode in the run's `clips` folder.")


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
    object_pose: Topic = setting("object_pose", "PoseStamped of the object, or of a marker on it.")
    object_frame: str | None = setting(None, "Its TF frame, in place of that topic.")
    object_offset: Pose | None = setting(None, "Pose of the object in its marker's frame.")
    object_hold: float = setting(0.25, "Age (s) of its pose at which the arm waits for a newer one.", gt=0, le=10)
    object_timeout: float = setting(2.0, "Age (s) of its pose at which the arm stops.", gt=0, le=60)
    object_speed: float = setting(1.0, "Speed (m/s) above which a change of its pose is rejected.", gt=0, le=100)
    wrench: Topic = setting("wrench", "WrenchStamped from the wrist sensor.")
    steer: Topic | None = setting(None, "Twist, TwistStamped or Joy with which a person overrides the policy.")
    steer_gripper: Topic = setting("steer_gripper", "Bool beside a twist: true opens the gripper.")
    joy_axes: list[int] = setting([2, 1, 5], "Joy axes for x, y, z, from 1; minus inverts.", min_length=3, max_length=3)
    joy_buttons: list[Annotated[int, Field(ge=1)]] = setting(
        [5, 1, 2], "Joy buttons, from 1: held to steer, open, close.", min_length=3, max_length=3
    )
    success: Topic | None = setting(None, "Bool on which true marks an episode a success. Nothing else then does.")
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
    pose_noise: float = setting(0.0, "`rl_sim`: further deviation (m) of object readings.", ge=0, le=1)
    pose_rate: float | None = setting(None, "`rl_sim`: object poses a second. Default: with each state.", gt=0, le=1000)
    occlusion: float = setting(0.0, "`rl_sim`: time (s) for which the object is hidden.", ge=0, le=60)
    occlusion_every: float = setting(3.0, "`rl_sim`: time (s) from one occlusion to the next.", gt=0, le=3600)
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
    senses: SensesSettings = Field(default_factory=SensesSettings)
    random: RandomSettings = Field(default_factory=RandomSettings)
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

    @model_validator(mode="after")
    def _compatible(self) -> "Settings":
        env, randomised = self.env, self.random != RandomSettings()
        conflicts = {
            "env.id replaces robot and task, so it cannot be combined with robot.backend=ros": env.id
            and self.on_topics,
            "env.kwargs needs an env.id that is not rl_node's own": env.kwargs and "rl_node/" in (env.id or "rl_node/"),
            "random.* varies the simulated arm: use neither env.id nor robot.backend=ros": randomised
            and (env.id or self.on_topics),
            "a real arm is one collector, on this machine: unset train.collectors and train.address": self.on_topics
            and (self.train.collectors > 1 or self.train.address),
            "eval.clips needs a simulator, not robot.backend=ros": self.eval.clips and self.on_topics,
            "in ros.lockstep every state has a pose: unset sim.pose_rate and sim.occlusion": self.ros.lockstep
            and (self.sim.pose_rate or self.sim.occlusion),
        }
        if found := [message for message, conflict in conflicts.items() if conflict]:
            raise ValueError(found[0])
        return self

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
