"""Build all that the suites keep in their cache. Each would do so itself, but one after another."""

from concurrent.futures import ThreadPoolExecutor

from support.elastic import build_stack_images, programs_for_images
from support.engine import build_images
from support.guest import guest_kernel

if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        compiling = pool.submit(programs_for_images)
        build_images()
        guest_kernel()
        compiling.result()
    build_stack_images()
