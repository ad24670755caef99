package app.bigmoe;

import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.Proxy;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** Tests the classes that use nothing of Android. The arguments are this machine's bigmoe and an empty folder. */
final class ShellTest {
  public static void main(String[] args) throws Exception {
    imports(new File(args[1], "imports"));
    supervises(new File(args[0]), new File(args[1], "server"));
    System.out.println("ok");
  }

  private static void expect(boolean ok, String what) {
    if (!ok) {
      throw new AssertionError("expected that " + what);
    }
  }

  private static void imports(File home) throws IOException {
    Models models = new Models(home);
    byte[] model = Arrays.copyOf(new byte[] {'G', 'G', 'U', 'F', 3}, 3 << 20);
    long[] copied = {0};
    models.add("../a.GGUF", model.length, new ByteArrayInputStream(model), bytes -> {
      expect(models.folder.list().length == 0, "a half file is not listed");
      copied[0] = bytes;
    });
    expect(copied[0] == model.length, "progress reaches the end");
    models.add("b", -1, new ByteArrayInputStream(model), bytes -> {});

    refuses(models, "b.gguf", 4, Arrays.copyOf(model, 4), "already");
    refuses(models, "c", model.length + 1, model, "of its");
    refuses(models, "c", Long.MAX_VALUE, model, "free");
    refuses(models, "c", 9, new byte[9], "not a GGUF");
    refuses(models, "c", 0, new byte[0], "not a GGUF");
    Thread.currentThread().interrupt();
    refuses(models, "c", model.length, model, "cancelled");
    Thread.interrupted();

    expect(Set.of(models.folder.list()).equals(Set.of("_._a.gguf", "b.gguf")), "the two good files are listed");
    expect(home.list().length == 1, "nothing is left beside the folder");
    for (String name : models.folder.list()) {
      expect(Arrays.equals(Files.readAllBytes(new File(models.folder, name).toPath()), model), name + " is a true copy");
    }
  }

  private static void refuses(Models models, String name, long size, byte[] content, String why) {
    String outcome = "success";
    try {
      models.add(name, size, new ByteArrayInputStream(content), bytes -> {});
    } catch (IOException e) {
      outcome = e.getMessage();
    }
    expect(outcome.contains(why), "the refusal says \"" + why + "\", not: " + outcome);
  }

  private static void supervises(File program, File home) throws Exception {
    BlockingQueue<URI> pages = new LinkedBlockingQueue<>();
    Server server = new Server(program, home, new Models(home).folder, new Server.Listener() {
      @Override
      public void up(String page) {
        pages.add(URI.create(page));
      }

      @Override
      public void down(String why) {
        System.out.println(why.replace('\n', ' '));
      }
    });
    Thread thread = new Thread(server);
    try {
      URI first;
      try (ServerSocket taken = new ServerSocket(Server.USUAL_PORT, 1, InetAddress.getByName("127.0.0.1"))) {
        thread.start(); // not before, or the server may win the port
        first = pages.poll(120, TimeUnit.SECONDS);
        expect(first != null && first.getPort() != taken.getLocalPort(), "the server starts on another port");
      }
      expect(status(first, "/", "") == 200, "the page needs no key");
      expect(status(first, "/metrics", "") == 401 && status(first, "/metrics", key(first)) == 200, "the API needs the key");
      expect(!server.busy(), "a new server is idle");

      ProcessHandle.current().children().forEach(ProcessHandle::destroyForcibly);
      URI second = pages.poll(60, TimeUnit.SECONDS);
      expect(second != null && second.getPort() == Server.USUAL_PORT, "it comes back after SIGKILL, on the usual port");
      expect(status(second, "/metrics", key(first)) == 401 && status(second, "/metrics", key(second)) == 200, "the key is new");
    } finally {
      server.stop();
    }
    for (ProcessHandle child : ProcessHandle.current().children().toList()) {
      child.onExit().get(20, TimeUnit.SECONDS);
    }
    thread.join(20_000);
    expect(!thread.isAlive() && pages.isEmpty(), "it stays stopped");
  }

  private static String key(URI page) {
    return page.getFragment().substring("key=".length());
  }

  private static int status(URI page, String path, String key) throws IOException {
    HttpURLConnection connection = (HttpURLConnection) page.resolve(path).toURL().openConnection(Proxy.NO_PROXY);
    connection.setRequestProperty("Authorization", "Bearer " + key);
    return connection.getResponseCode();
  }
}
