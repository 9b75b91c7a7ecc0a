import http.client, json, os, subprocess
import pytest

class ZKSim:
    def __init__(self, servers, control):
        self.servers, self.control = servers, control

    def call(self, method, path, body=None):
        connection = http.client.HTTPConnection(self.control.removeprefix("http://"))
        connection.request(method, "/api/" + path, body and json.dumps(body))
        with connection.getresponse() as response:
            answer = json.load(response)
        connection.close()
        assert response.status < 300, answer["error"]
        return answer

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, /, **body):
        return self.call("POST", path, body or None)

@pytest.fixture(scope="session")
def zksim_server():
    if "ZKSIM_CONTROL" in os.environ:  # under zksim exec or zksim sweep
        assert os.getenv("PYTEST_XDIST_WORKER_COUNT", "1") == "1", "xdist workers cannot share one zksim server"
        yield ZKSim(os.environ["ZKSIM_SERVERS"], os.environ["ZKSIM_CONTROL"])
        return
    command = "zksim serve --listen 127.0.0.1:0 --control :0 --log-level warn"
    with subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True) as server:
        servers = server.stdout.readline().strip()
        control = server.stdout.readline().strip()
        assert control, "zksim serve did not start; see its standard error"
        yield ZKSim(servers, control)
        server.terminate()

@pytest.fixture
def zksim(zksim_server):
    zksim_server.post("reset")
    return zksim_server
