"""What it costs a task to have its record committed on one chain."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kerbline.parked import beliefs, links, printed, protocols
from kerbline.parked.beliefs import Places
from kerbline.parked.scenario import Scenario
from kerbline.world.radio import watts


class Nodes(NamedTuple):
    """Those that could keep a chain. The first leads."""

    places: Places
    cpu_hz: Float[Array, "nodes"]
    capacitance_f: float


class Burden(NamedTuple):
    """For each task."""

    delay_s: Float[Array, "*slots sizes blocks"]
    energy_j: Float[Array, "*slots sizes blocks"]


def burden(
    scenario: Scenario,
    nodes: Nodes,
    size: Int[Array, ""],
    records: Int[Array, ""],
    block_records: Int[Array, ""],
) -> Burden:
    """When the first `size` nodes commit `records` in every slot."""
    if scenario.printed.enabled:
        # Eqs. 24, 27 and 32: blocks come in fractions, and their time too is divided among users.
        delay_s, energy_j = _block(scenario, nodes, size, block_records.astype(float))
        return Burden(delay_s / block_records, energy_j / block_records)
    # A large block waits some slots to fill. Small ones follow one another.
    slots = jnp.maximum(block_records // records, 1)
    blocks = -(-records // block_records)
    held = records * slots / blocks
    delay_s, energy_j = _block(scenario, nodes, size, held)
    behind_s = jnp.maximum(blocks * delay_s / slots - scenario.slot_s, 0.0)
    longest_wait_s = (slots - 1) * scenario.slot_s + (scenario.consensus.epoch_slots - 1) * behind_s
    return Burden((longest_wait_s + (blocks + 1) * delay_s) / 2, energy_j / held)


def _block(scenario: Scenario, nodes: Nodes, size: Array, records: Array) -> tuple[Array, Array]:
    """Its latency and energy."""
    consensus, (places, cpu_hz, capacitance_f) = scenario.consensus, nodes
    member = jnp.arange(len(cpu_hz)) < size
    follower = member.at[0].set(False)
    bit_s = _from_leader_bit_s(scenario, places, member)
    if scenario.printed.enabled and consensus.protocol == "hotstuff":
        return printed.hotstuff(scenario, bit_s, cpu_hz, capacitance_f, follower, records)

    cycles = consensus.signature_cycles + scenario.printed.enabled * scenario.printed.mac_cycles
    byte_s, signature_s = 8 * bit_s.mean(where=follower), cycles / cpu_hz
    group = protocols.Group(
        size, byte_s, consensus.hop_s, signature_s[0], signature_s.mean(where=follower)
    )
    block = protocols.MODELS[consensus.protocol](group, records, consensus.record_bytes)
    transmit_j = block.bytes * byte_s * watts(scenario.links.power_dbm)
    signature_j = cycles * capacitance_f * jnp.square(cpu_hz).mean(where=member)
    return block.latency_s, transmit_j + block.signatures * signature_j


def _from_leader_bit_s(
    scenario: Scenario, places: Places, member: Bool[Array, "nodes"]
) -> Float[Array, "nodes"]:
    bandwidth_hz, interfering = scenario.consensus.bandwidth_hz, scenario.printed.interference
    senders = places.at((slice(None if interfering else 1), jnp.newaxis))
    squared_m2 = beliefs.squared_m2(senders, places.at(jnp.newaxis))
    snr = links.signal_to_noise(scenario.links, squared_m2, bandwidth_hz)
    if interfering:
        snr = links.with_interference(snr, member[:, None] & ~jnp.eye(len(member), dtype=bool))
    return links.seconds_per_bit(snr[0], bandwidth_hz)
