"""Build all that the suites keep in their cache, as each would do on its first run."""

from support import debian13
from support.apparmor import apparmor
from support.elastic import stack_images
from support.gateways import debian, nspawn
from support.guest import guest_kernel
from support.programs import built_programs
from support.screen import page_folder

if __name__ == "__main__":
    built_programs()
    guest_kernel()
    apparmor()
    stack_images()
    page_folder()
    debian13.files()
    nspawn()
    debian("bookworm")
    debian("trixie")
