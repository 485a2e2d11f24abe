"""The written-out gradient step, against SB3's and against autograd. SB3's models take a GPU if there is one."""

import copy

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
import toy_envs  # noqa: F401

import rl_node
from rl_node.config.policy_kwargs import OptimizerKwargs
from rl_node.learning.agent import Agent, Batch, Rules
from rl_node.learning.backend import Backend


def filled(algorithm, env="Pendulum-v1", **options):
    policy = "MlpPolicy" if env == "Pendulum-v1" else "MultiInputPolicy"
    options.setdefault("policy_kwargs", {"net_arch": [32, 24]})
    return algorithm(policy, env, learning_starts=200, buffer_size=200, seed=0, **options).learn(200)


def train(model, steps, seed=1):
    np.random.seed(seed)
    torch.manual_seed(seed)
    model.train(gradient_steps=steps, batch_size=64)
    weights = [*model.policy.parameters(), *filter(torch.is_tensor, [getattr(model, "log_ent_coef", None)])]
    return torch.cat([weight.detach().ravel() for weight in weights]).cpu().numpy()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SAC", {}),
        ("SAC", {"ent_coef": 0.2, "n_steps": 3}),
        ("SAC", {"env": "Point-v0", "policy_kwargs": {"net_arch": {"pi": [16], "qf": [24, 16, 8]}, "n_critics": 3}}),
        ("TD3", {}),
        ("TD3", {"env": "Point-v0", "policy_delay": 3}),
    ],
)
def test_the_step_gives_sb3s_result_on_the_same_batches_and_noise(name, options):
    ours, theirs = filled(getattr(rl_node, name), **options), filled(getattr(sb3, name), **options)
    before = torch.nn.utils.parameters_to_vector(theirs.policy.parameters()).detach().cpu().numpy()
    expected = train(theirs, 12)
    assert np.abs(expected[: len(before)] - before).max() > 2e-3
    assert train(ours, 12) == pytest.approx(expected, abs=2e-5)
    assert ours._agent


@pytest.mark.parametrize("name", ["SAC", "TD3"])
@pytest.mark.parametrize("loader", [rl_node, sb3])
def test_a_saved_model_trains_on_as_if_it_had_not_been_saved(name, loader):
    model = filled(getattr(rl_node, name))
    train(model, 6)
    model.save("model")
    loaded = getattr(loader, name).load("model")
    loaded.replay_buffer = copy.deepcopy(model.replay_buffer)
    loaded.set_logger(model.logger)
    assert train(loaded, 6, seed=2) == pytest.approx(train(model, 6, seed=2), abs=2e-5)


def test_a_network_that_the_step_cannot_express_takes_sb3s():
    options = {"policy_kwargs": {"activation_fn": torch.nn.Tanh, "net_arch": [16]}}
    assert np.array_equal(train(filled(rl_node.SAC, **options), 3), train(filled(sb3.SAC, **options), 3))


def agent_and_batch(backend, stochastic):
    agent, rng = Agent(backend, stochastic, [5, 16, 12, 2], [5, 16, 12]), np.random.default_rng(0)
    agent.actor.randomise(rng)
    agent.critics.randomise(rng)
    shapes = [(32, 5), (32, 2), (32, 1), (32, 5), (32, 1), (2, 32, 2)]
    return agent, Batch(*(backend.put(rng.uniform(-1, 1, shape)) for shape in shapes))


BOUNDED = Rules(1e-3, 0.02, target_entropy=-1.0, bounds=(-0.5, 0.2))


def test_the_bounded_backups_gradients_are_autograds():
    agent, batch = agent_and_batch(Backend(), stochastic=True)
    actor, critics = (torch.tensor(network.parameters, requires_grad=True) for network in (agent.actor, agent.critics))
    agent.update(batch, BOUNDED)
    batch = Batch(*map(torch.tensor, batch[:6]))

    def forward(network, flat, *inputs):
        values = torch.cat(inputs, 1)
        for index, (weights, biases) in enumerate(network.layers(flat)):
            values = (values.relu() if index else values) @ weights + biases
        return values

    def sample(inputs, noise):
        mean, log_spread = forward(agent.actor, actor, inputs)[0].chunk(2, 1)
        raw = mean + log_spread.exp() * noise
        density = torch.distributions.Normal(mean, log_spread.exp()).log_prob(raw) - (1 - raw.tanh() ** 2 + 1e-6).log()
        return raw.tanh(), density.sum(1, keepdim=True)

    future = forward(agent.critics, critics, batch.next_inputs, sample(batch.next_inputs, batch.noise[0])[0]).mean(0)
    target = (batch.rewards + batch.discounts * future).clamp(-0.5, 0.2).detach()
    (0.5 * (forward(agent.critics, critics, batch.inputs, batch.actions) - target) ** 2).mean(1).sum().backward()
    actions, log_probability = sample(batch.inputs, batch.noise[1])
    value = forward(agent.critics, torch.tensor(agent.critics.parameters), batch.inputs, actions).mean(0)
    (log_probability - value).mean().backward()

    for network, flat in ((agent.actor, actor), (agent.critics, critics)):
        assert network.adam.mean / 0.1 == pytest.approx(flat.grad.numpy(), abs=1e-5)  # Adam's first mean


@pytest.mark.parametrize("stochastic", [True, False])
@pytest.mark.parametrize("rules", [BOUNDED, Rules(1e-3, 0.005)])
def test_the_step_is_the_same_on_torch_tensors(stochastic, rules):
    states = []
    for backend in (Backend(), Backend("cuda" if torch.cuda.is_available() else "cpu")):
        agent, batch = agent_and_batch(backend, stochastic)
        for _ in range(5):
            agent.update(batch, rules)
        states.append(np.concatenate(list(agent.state().values()), axis=None))
    assert states[0] == pytest.approx(states[1], abs=1e-4)


@pytest.mark.parametrize("activation", ["relu", "tanh", "elu", "leakyrelu"])
def test_clacs_clipped_gradient_with_weight_decay_is_autograds_under_each_activation(activation):
    _, batch = agent_and_batch(Backend(), stochastic=True)
    agent = Agent(Backend(), True, [5, 16, 2], [5, 16], 2, activation, OptimizerKwargs(weight_decay=0.1))
    for network in (agent.actor, agent.critics):
        network.randomise(np.random.default_rng(1))
    agent.marginal[:] = [[0.2, -0.1], [0.3, 0.1]]
    marginal = torch.distributions.Normal(torch.tensor(agent.marginal[0]), torch.tensor(agent.marginal[1]).sqrt())
    actor = torch.tensor(agent.actor.parameters, requires_grad=True)
    agent.update(batch, Rules(1e-3, 0.02, target_entropy=-1.0, information=True, max_grad_norm=0.05))
    batch = Batch(*map(torch.tensor, batch[:6]))

    def forward(network, flat, inputs):
        (first, shift), (last, offset) = network.layers(flat)
        return getattr(torch.nn.functional, activation.replace("yr", "y_r"))(inputs @ first + shift) @ last + offset

    mean, log_spread = forward(agent.actor, actor, batch.inputs)[0].chunk(2, 1)
    actions = (raw := mean + log_spread.exp() * batch.noise[1]).tanh()
    own = torch.distributions.Normal(mean, log_spread.exp()).log_prob(raw) - (1 - actions**2 + 1e-6).log()
    values = forward(agent.critics, torch.tensor(agent.critics.parameters), torch.cat((batch.inputs, actions), 1))
    loss = ((own - marginal.log_prob(actions)).sum(1, keepdim=True) - values.min(0).values).mean()
    loss.backward()
    assert torch.nn.utils.clip_grad_norm_(actor, 0.05) > 0.05
    assert agent.actor.adam.mean / 0.1 == pytest.approx((actor.grad + 0.1 * actor).detach().numpy(), abs=1e-5)
    assert agent.losses()["actor_loss"] == pytest.approx(loss.item(), abs=1e-4)


@pytest.mark.parametrize("stochastic", [True, False])
def test_the_step_is_the_same_when_two_threads_share_the_batch(stochastic):
    rng, rows, states = np.random.default_rng(0), 301, []
    shapes = [(rows, 5), (rows, 2), (rows, 1), (rows, 5), (rows, 1), (2, rows, 2)]
    batch = Batch(*(rng.random(shape, np.float32) for shape in shapes))
    for second_core in (False, True):
        agent = Agent(backend := Backend(second_core=second_core), stochastic, [5, 256, 256, 2], [5, 256, 256])
        for network in (agent.actor, agent.critics):
            network.randomise(np.random.default_rng(1))
            assert len(backend.split(rows, len(network.parameters))) == 1 + second_core
        agent.update(batch, Rules(1e-6, 0.005))
        states.append(np.concatenate([agent.actor.adam.mean, agent.critics.adam.mean]))
    np.testing.assert_allclose(*states, atol=1e-7, rtol=1e-3)
