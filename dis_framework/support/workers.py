"""Worker processes that do not outlive the one that started them."""

import os
import threading
import time


def end_with(parent: int) -> None:
    """Let this process end once its parent, which has this id, is gone. A killed parent cannot stop it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # where an orphan gets another parent
        threading.Thread(target=watch, daemon=True).start()
