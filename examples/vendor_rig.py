"""A rig behind a vendor's SDK. `vendor_sdk` stands for the vendor's own package."""

import vendor_sdk


class Array:
    def __init__(self, serial_number: str) -> None:
        self.unit = vendor_sdk.open_beamformer(serial_number)

    def steer(self, beam: int) -> bool:
        return self.unit.select_beam(beam + 1) == vendor_sdk.OK

    def close(self) -> None:
        self.unit.disconnect()


class Meter:
    def __init__(self, resource: str) -> None:
        self.analyser = vendor_sdk.open_analyser(resource)

    def power_db(self) -> float:
        return self.analyser.channel_power_dbm()
