"""Speed and memory, as ratios beside a peer in one run. docs/performance.md has the method and the figures."""
