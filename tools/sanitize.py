"""Run the tests on a build with AddressSanitizer and UBSan, and fail if any process reports.

With --torture, it runs the torture instead. The other arguments go to pytest or to the torture.
The servers are conda-forge's, in prefixes of their own. Only our code is instrumented.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness.installation import (
    CHECKOUT,
    SUPPORTED_MAJORS,
    Installation,
    conda_prefix,
    exclusively,
    scratch_directory,
    stock,
)

FLAGS = (
    "-O1 -g -fno-omit-frame-pointer -U_FORTIFY_SOURCE",
    "-fsanitize=address,undefined -fno-sanitize-recover=all",
    # Unless it is private to each binary, GCC's UBSan ignores log_path beside AddressSanitizer.
    "-static-libubsan -Wl,--exclude-libs,libubsan.a",
    f"-include {CHECKOUT}/tools/sanitize.h",
)
ADDRESS_OPTIONS = (
    "detect_leaks=0",  # The server and the program leave their memory to exit().
    "detect_stack_use_after_return=0",  # It moves variables, by which the server measures depth.
    "verify_asan_link_order=0",  # Some tests preload a library, and the torture its disk.
)
REPORTS_SHOWN = 5


def address_runtime() -> Path:
    name = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    if not Path(name).is_absolute():
        sys.exit("cc has no libasan.so: GCC is needed, with its sanitizer libraries")
    return Path(name).resolve()


def link_server_with(runtime: Path, installation: Installation) -> None:
    """The runtime must be there before our library. LD_PRELOAD would reach every child too."""
    patchelf = conda_prefix("patchelf", ["patchelf"]) / "bin" / "patchelf"
    server = installation.bindir / "postgres"
    original, patched = server.with_suffix(".original"), server.with_suffix(".patched")
    with exclusively("build"):
        if str(runtime) in subprocess.check_output([patchelf, "--print-needed", server], text=True):
            return
        if not original.exists():
            shutil.copy(server, original)
        # Never in place: the file may be a hard link into the cache of downloads.
        shutil.copy(original, patched)
        subprocess.run([patchelf, "--add-needed", runtime, patched], check=True)
        patched.rename(server)


def module_to_run(arguments: list[str]) -> list[str]:
    if any(word.startswith("--pg-c") for word in arguments):
        sys.exit("--pg-config cannot be used: only the private servers get the sanitized build")
    if "--torture" in arguments:
        return ["tools.torture", *(word for word in arguments if word != "--torture")]
    # The tests of packages make builds and servers of their own, which are not prepared for this.
    return ["pytest", "--deselect=test/test_packages.py", *arguments]


def run(module: list[str], reports: Path) -> int:
    """Reports go to files, because a test may expect a crash, or never see a process's output."""
    common = f"log_path={reports}/report:abort_on_error=1"
    environment = os.environ | {
        "COPT": " ".join(FLAGS),
        "UPKEEP_SANITIZER_REPORTS": str(reports),
        "ASAN_OPTIONS": ":".join([common, *ADDRESS_OPTIONS]),
        "UBSAN_OPTIONS": f"{common}:print_stacktrace=1",
    }
    return subprocess.run([sys.executable, "-m", *module], cwd=CHECKOUT, env=environment).returncode


def main() -> int:
    module = module_to_run(sys.argv[1:])
    os.environ["UPKEEP_FLAVOUR"] = "sanitized"
    runtime = address_runtime()
    for major in SUPPORTED_MAJORS:
        link_server_with(runtime, stock(major))

    directory = scratch_directory()
    directory.chmod(0o1777)  # Root runs servers as another user.
    code = run(module, directory)

    reports = sorted(directory.iterdir())
    for report in reports[:REPORTS_SHOWN]:
        print(f"\n{report}:\n{report.read_text(errors='replace')}")
    if reports:
        print(f"Sanitizer reports: {len(reports)}, in {directory}")
        return 1
    directory.rmdir()
    print("Sanitizer reports: none")
    return code


if __name__ == "__main__":
    sys.exit(main())
