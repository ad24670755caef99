package app.bigmoe;

import java.io.DataInputStream;
import java.io.EOFException;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.util.Arrays;

/** The folder of imported models. It uses nothing of Android. */
final class Models {
  interface Progress {
    void copied(long bytes);
  }

  private static final byte[] MAGIC = {'G', 'G', 'U', 'F'};

  final File folder;
  private final File partial;

  Models(File home) {
    folder = new File(home, "models");
    partial = new File(home, "import.partial");
  }

  /** Frees the space of an import that was killed. */
  void discardPartial() {
    partial.delete();
  }

  /**
   * Copies a model in, whole or not at all, one at a time. A negative size means unknown.
   * Interrupting the thread cancels the copy.
   */
  void add(String name, long size, InputStream in, Progress progress) throws IOException {
    // The name is another app's word, and the page does not list hidden files.
    File target = new File(folder, name.replaceAll("^\\.|/", "_").replaceFirst("(?i)(\\.gguf)?$", ".gguf"));
    Files.createDirectories(folder.toPath());
    if (target.exists()) {
      throw new IOException("a model of that name is here already; delete it first");
    }
    if (size > folder.getUsableSpace()) {
      throw new IOException("it needs " + (size >> 20) + " MiB, and " + (folder.getUsableSpace() >> 20) + " MiB are free");
    }
    if (!startsWithMagic(in)) {
      throw new IOException("it is not a GGUF file");
    }
    try {
      long copied = copy(in, progress);
      if (size >= 0 && copied != size) {
        throw new IOException("it gave " + copied + " of its " + size + " bytes");
      }
      Files.move(partial.toPath(), target.toPath());
    } finally {
      discardPartial();
    }
  }

  private static boolean startsWithMagic(InputStream in) throws IOException {
    byte[] start = new byte[MAGIC.length];
    try {
      new DataInputStream(in).readFully(start);
    } catch (EOFException tooShort) {
      return false;
    }
    return Arrays.equals(start, MAGIC);
  }

  private long copy(InputStream in, Progress progress) throws IOException {
    try (FileOutputStream out = new FileOutputStream(partial)) {
      out.write(MAGIC);
      long copied = MAGIC.length;
      byte[] buffer = new byte[1 << 20];
      for (int n; (n = in.read(buffer)) >= 0; ) {
        if (Thread.currentThread().isInterrupted()) {
          throw new InterruptedIOException("it was cancelled");
        }
        out.write(buffer, 0, n);
        copied += n;
        progress.copied(copied);
      }
      out.getFD().sync();
      return copied;
    }
  }
}
