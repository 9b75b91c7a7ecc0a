import java.io.*;
import java.net.*;
import java.nio.charset.StandardCharsets;
import org.junit.jupiter.api.extension.*;

public class ZKSim implements BeforeEachCallback {
    // These are set already under zksim exec or zksim sweep.
    private static String servers = System.getenv("ZKSIM_SERVERS");
    private static String control = System.getenv("ZKSIM_CONTROL");

    @Override public void beforeEach(ExtensionContext context) throws IOException {
        if (control == null) start();
        post("reset");
    }

    private static void start() throws IOException {
        Process server = new ProcessBuilder("zksim serve --listen 127.0.0.1:0 --control :0 --log-level warn".split(" "))
            .redirectError(ProcessBuilder.Redirect.INHERIT).start();
        Runtime.getRuntime().addShutdownHook(new Thread(server::destroy));
        BufferedReader lines = new BufferedReader(new InputStreamReader(server.getInputStream()));
        servers = lines.readLine();
        control = lines.readLine();
        if (control == null) throw new IOException("zksim serve did not start; see its standard error");
    }

    public String servers() { return servers; }
    public String get(String path) throws IOException { return call("GET", path, null); }
    public String post(String path) throws IOException { return call("POST", path, null); }

    public String call(String method, String path, String json) throws IOException {
        HttpURLConnection http = (HttpURLConnection) URI.create(control + "/api/" + path).toURL().openConnection();
        http.setRequestMethod(method);
        http.setDoOutput(json != null);
        if (json != null) http.getOutputStream().write(json.getBytes(StandardCharsets.UTF_8));
        boolean ok = http.getResponseCode() < 300;
        try (InputStream body = ok ? http.getInputStream() : http.getErrorStream()) {
            String answer = new String(body.readAllBytes(), StandardCharsets.UTF_8);
            if (!ok) throw new IOException(answer);
            return answer;
        }
    }
}
