"""Build all that the suites keep in their cache. Each would do so itself, but one after another."""

from concurrent.futures import ThreadPoolExecutor

from support.elastic import programs_for_images, stack_images
from support.engine import vpn_images
from support.guest import guest_kernel

if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        compiling = pool.submit(programs_for_images)
        guest_kernel()
        vpn_images()
        compiling.result()
    stack_images()
