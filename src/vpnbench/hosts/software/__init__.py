"""The programs that a machine needs: found, installed or built."""
