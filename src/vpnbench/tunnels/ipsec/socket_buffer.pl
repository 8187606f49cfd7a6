# Arguments: PID BYTES. Give that process's UDP sockets a receive buffer, as if net.core.rmem_default had.
my ($pid, $bytes) = map { 0 + $_ } @ARGV;
# Linux has these numbers on every architecture but Alpha and MIPS.
my ($pidfd_open, $pidfd_getfd) = (434, 438);
my ($sol_socket, $so_rcvbuf, $so_rcvbufforce, $so_protocol, $udp) = (1, 8, 33, 38, 17);

my $process = syscall($pidfd_open, $pid, 0);
opendir(my $files, "/proc/$pid/fd") or die "$!\n";
for my $number (grep { readlink("/proc/$pid/fd/$_") =~ /^socket:/ } readdir $files) {
    my $copy = syscall($pidfd_getfd, $process, 0 + $number, 0);
    die "$!\n" if $copy < 0;
    open(my $socket, "+<&=", $copy) or die "$!\n";
    next if unpack("i", getsockopt($socket, $sol_socket, $so_protocol)) != $udp;
    # The kernel doubles what it is asked for.
    next if unpack("i", getsockopt($socket, $sol_socket, $so_rcvbuf)) >= 2 * $bytes;
    setsockopt($socket, $sol_socket, $so_rcvbufforce, $bytes) or setsockopt($socket, $sol_socket, $so_rcvbuf, $bytes);
}
