# rl_node sweep examples/clac_vs_sac.yaml
config: panda_reach
settings:
  train.steps: 1500
  eval: {every_steps: 0, episodes: 100}
seeds: [0, 1, 2]
grid:
  algo.name: [sac, clac]
  random.level: [none, normal, extreme]
