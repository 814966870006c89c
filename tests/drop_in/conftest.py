from tests.scene.conftest import capture, score

__all__ = ["capture", "score"]
