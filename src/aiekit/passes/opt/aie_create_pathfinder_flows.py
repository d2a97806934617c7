"""Route circuit and packet flows through the stream switches."""

from aiekit.array.routing import find_routes
from aiekit.array.routing.writing import write_routes
from aiekit.dialects.aie.device import DeviceOp


def run(device: DeviceOp, *, route_circuit: bool = True, route_packet: bool = True) -> None:
    routes = find_routes(device, circuits=route_circuit, packets=route_packet)
    write_routes(device, routes, circuits=route_circuit)
