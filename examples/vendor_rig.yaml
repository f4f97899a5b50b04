beams: [16, 4]
tx: {_target_: vendor_rig.Array, serial_number: A1}
rx: {_target_: vendor_rig.Array, serial_number: A2}
meter: {_target_: vendor_rig.Meter, resource: analyser-1}
