"""Copy an interface's outgoing packets to standard output, in pcap format. Run as a script, by capture.py."""

import socket
import struct
import sys

_EVERY_PROTOCOL = 3
_PCAP_MAGIC = 0xA1B2C3D4
_ETHERNET = 1
_LONGEST = 1500


def _copy(interface: str) -> None:
    output = sys.stdout.buffer
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as tap:
        tap.bind((interface, _EVERY_PROTOCOL))
        output.write(struct.pack("=IHHiIII", _PCAP_MAGIC, 2, 4, 0, 0, _LONGEST, _ETHERNET))
        print(f"listening on {interface}", file=sys.stderr, flush=True)
        while True:
            frame, (_, _, packet_type, *_) = tap.recvfrom(_LONGEST)
            if packet_type == socket.PACKET_OUTGOING:
                output.write(struct.pack("=IIII", 0, 0, len(frame), len(frame)) + frame)
                output.flush()


if __name__ == "__main__":
    _copy(sys.argv[1])
