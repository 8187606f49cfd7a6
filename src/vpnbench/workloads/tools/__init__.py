"""How the workloads drive iperf3, mtr, irtt and nginx, and read what they print."""
