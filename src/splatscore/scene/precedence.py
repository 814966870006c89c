"""An old name, until its last user has moved."""

from splatscore.scene.resolve import RequestedSettings, recorded_protocol, resolve_run

own_protocol = recorded_protocol


class Wishes(RequestedSettings):
    def protocol(self):  # type: ignore[no-untyped-def]
        return resolve_run(self, None).current
