"""The output of iperf, mtr and ping, wherever it stands in a text."""
