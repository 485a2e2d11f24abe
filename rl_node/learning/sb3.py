"""SB3's SAC and TD3, with `train()` on our gradient step. All else about them is SB3's."""

from collections.abc import Iterable, Iterator
from typing import Any

import stable_baselines3 as sb3
import torch
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from threadpoolctl import ThreadpoolController
from torch import nn

from rl_node.learning.adam import Adam
from rl_node.learning.agent import Agent, Batch, Rules
from rl_node.learning.backend import Array, Backend
from rl_node.learning.network import Network

_THREADS = ThreadpoolController()


def _linears(module: nn.Module) -> list[nn.Linear]:
    return [layer for layer in module.modules() if isinstance(layer, nn.Linear)]


def _views(
    network: Network, flat: Array, members: list[list[nn.Linear]]
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Each parameter of SB3's, with its place in one of our flat arrays. SAC's two heads are one layer of ours."""
    layers = network.layers(torch.as_tensor(flat))
    for member, linears in enumerate(members):
        for index, linear in enumerate(linears):
            weights, biases = layers[min(index, len(layers) - 1)]
            columns = slice(linear.out_features, None) if index == len(layers) else slice(linear.out_features)
            yield linear.weight, weights[member, :, columns].T
            yield linear.bias, biases[member, 0, columns]


def _share(views: Iterable[tuple[torch.Tensor, torch.Tensor]]) -> None:
    for parameter, view in views:
        parameter.data = view.copy_(parameter.data)


def _share_moments(optimizer: Any, adam: Adam, means: Any, squares: Any) -> torch.Tensor:
    """Let SB3's optimiser hold our moments, so that `save` and `load` carry them. Returns its step counter."""
    counter = torch.tensor(0.0)
    for (parameter, mean), (_, square) in zip(means, squares, strict=True):
        if state := optimizer.state.get(parameter):
            mean.copy_(state["exp_avg"])
            square.copy_(state["exp_avg_sq"])
            adam.count = int(state["step"])
        optimizer.state[parameter] = {"step": counter, "exp_avg": mean, "exp_avg_sq": square}
    return counter


class _FastTraining:
    """The mixin's `self` is an SB3 model."""

    _agent: Agent | None = None

    def train(self: Any, gradient_steps: int, batch_size: int = 256) -> None:
        if not self._agent and not self._is_expressible():
            return super().train(gradient_steps, batch_size)  # type: ignore[misc]
        agent = self._agent or self._bind()
        self._update_learning_rate([optimizer for optimizer, _, _ in self._optimisers])
        rules = self._rules(self.lr_schedule(self._current_progress_remaining))
        agent.updates = self._n_updates
        with _THREADS.limit(limits=1, user_api="blas"):  # numpy's threads would fight torch's
            for _ in range(gradient_steps):
                agent.update(self._batch(batch_size), rules)
        self._n_updates = agent.updates
        for _, adam, counter in self._optimisers:
            counter.fill_(adam.count)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        for name, value in agent.losses().items():
            self.logger.record(f"train/{name.replace('entropy_coefficient', 'ent_coef')}", value)

    def set_parameters(self: Any, *arguments: Any, **options: Any) -> None:
        super().set_parameters(*arguments, **options)  # type: ignore[misc]
        self._agent = None  # loading replaces the optimisers' tensors

    def get_parameters(self: Any) -> dict[str, Any]:
        """Torch's Adam needs a step counter for each parameter, in case stock SB3 loads these."""
        parameters = super().get_parameters()  # type: ignore[misc]
        for values in parameters.values():
            if "state" in values:
                values["state"] = {
                    key: state | {"step": state["step"].clone()} for key, state in values["state"].items()
                }
        return parameters

    def _excluded_save_params(self: Any) -> list[str]:
        return [*super()._excluded_save_params(), "_agent", "_optimisers"]  # type: ignore[misc]

    def _is_expressible(self: Any) -> bool:
        policy = self.policy
        plain_adam = policy.optimizer_class is torch.optim.Adam and not policy.optimizer_kwargs
        extractor = self.actor.features_extractor
        flat = type(extractor) in (FlattenExtractor, CombinedExtractor) and not list(extractor.parameters())
        stock = type(policy) in self.policy_aliases.values() and policy.activation_fn is nn.ReLU
        return plain_adam and flat and stock and not self.use_sde

    def _bind(self: Any) -> Agent:
        """Move the model's parameters into flat arrays, of which its modules then hold views."""
        stochastic = isinstance(self, sb3.SAC)
        actor, critics = _linears(self.actor), [_linears(network) for network in self.critic.q_networks]
        inputs, actions = actor[0].in_features, actor[-1].out_features
        agent = self._agent = Agent(
            Backend(None if self.device.type == "cpu" else str(self.device)),
            stochastic,
            [inputs, *(layer.out_features for layer in actor[: -1 - stochastic]), actions],
            [inputs, *(layer.out_features for layer in critics[0][:-1])],
            len(critics),
        )
        self._optimisers = []
        for network, members, module in ((agent.actor, [actor], self.actor), (agent.critics, critics, self.critic)):
            _share(_views(network, network.parameters, members))
            moments = (_views(network, flat, members) for flat in (network.adam.mean, network.adam.square))
            self._optimisers.append(
                (module.optimizer, network.adam, _share_moments(module.optimizer, network.adam, *moments))
            )
        _share(_views(agent.critics, agent.critics.target, [_linears(q) for q in self.critic_target.q_networks]))
        if not stochastic:
            _share(_views(agent.actor, agent.actor.target, [_linears(self.actor_target)]))
        elif self.ent_coef_optimizer:
            adam, optimizer = agent.alpha_adam, self.ent_coef_optimizer
            own, means, squares = (
                [(self.log_ent_coef, torch.as_tensor(a))] for a in (agent.log_alpha, adam.mean, adam.square)
            )
            _share(own)
            self._optimisers.append((optimizer, adam, _share_moments(optimizer, adam, means, squares)))
        else:
            torch.as_tensor(agent.log_alpha).copy_(self.ent_coef_tensor.log())
        return agent

    def _batch(self: Any, size: int) -> Batch:
        data = self.replay_buffer.sample(size, env=self._vec_normalize_env)
        inputs, next_inputs = (
            self.actor.features_extractor(preprocess_obs(observations, self.observation_space))
            for observations in (data.observations, data.next_observations)
        )
        discounts = (1 - data.dones) * (self.gamma if data.discounts is None else data.discounts)
        draws = [torch.randn_like(data.actions, dtype=torch.float32) for _ in range(1 + self._agent.stochastic)]
        noise = torch.stack(draws[::-1])  # SB3 draws for the present observation first
        parts = (part.float() for part in (inputs, data.actions, data.rewards, next_inputs, discounts, noise))
        return Batch(*(part.numpy() if part.is_cpu else part for part in parts))


class SAC(_FastTraining, sb3.SAC):
    def _is_expressible(self) -> bool:
        return super()._is_expressible() and self.target_update_interval == 1

    def _rules(self, learning_rate: float) -> Rules:
        target_entropy = float(self.target_entropy) if self.ent_coef_optimizer else None
        return Rules(learning_rate, self.tau, target_entropy=target_entropy)


class TD3(_FastTraining, sb3.TD3):
    def _rules(self, learning_rate: float) -> Rules:
        noise, clip = self.target_policy_noise, self.target_noise_clip
        return Rules(learning_rate, self.tau, self.policy_delay, target_noise=noise, target_noise_clip=clip)
