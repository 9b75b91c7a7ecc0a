import pytest
from kazoo.client import KazooClient
from kazoo.exceptions import ConnectionLoss
from kazoo.retry import KazooRetry

@pytest.fixture
def zk(zksim):
    client = KazooClient(zksim.servers, timeout=6, command_retry=KazooRetry(max_tries=-1))
    client.start()
    yield client
    client.stop()

def test_restart_keeps_data(zksim, zk):
    zk.create("/config", b"kept")
    zksim.post("restart")
    assert zk.retry(zk.get, "/config")[0] == b"kept"

def test_expiry_deletes_an_ephemeral_node(zksim, zk):
    zk.create("/worker", ephemeral=True)
    zksim.post(f"sessions/{zk.client_id[0]:#x}/expire")
    assert zk.retry(zk.exists, "/worker") is None

def test_partition_outlasts_the_session(zksim, zk):
    zk.create("/worker", ephemeral=True)
    owner = zksim.get("node?path=/worker")["owner"]
    zksim.post(f"sessions/{owner}/partition")
    zksim.get("wait?path=/worker&for=no-node&timeout=1m")
    zksim.post(f"sessions/{owner}/heal")
    assert zk.retry(zk.exists, "/worker") is None

def test_a_write_lands_though_its_reply_is_lost(zksim, zk):
    fault = zksim.post("faults", effect="lose-reply", op="create", path="/config")
    with pytest.raises(ConnectionLoss):
        zk.create("/config")
    assert zksim.get(f"faults/{fault['id']}")["fired"]
    assert zk.retry(zk.exists, "/config")
