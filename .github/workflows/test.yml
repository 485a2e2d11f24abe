name: test
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        distribution: [humble, jazzy]
    container: ros:${{ matrix.distribution }}-ros-base
    defaults:
      run:
        shell: bash
    env:
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
    steps:
      - uses: actions/checkout@v4
      - name: Install system packages
        run: |
          apt-get update
          apt-get install -y build-essential python3-dev python3-venv ros-${{ matrix.distribution }}-control-msgs
      - name: Test
        run: |
          source /opt/ros/${{ matrix.distribution }}/setup.bash
          make test
      - name: Build with colcon, and launch
        run: |
          source /opt/ros/${{ matrix.distribution }}/setup.bash
          source .venv/bin/activate
          pip uninstall -y rl_node
          pip install 'setuptools<80'
          python -m colcon build
          source install/setup.bash
          ros2 launch rl_node train.launch.py train.steps:=2000
          ros2 launch rl_node sil.launch.py policy:=panda_reach
