package app.bigmoe;

import android.app.Activity;
import android.content.ContentResolver;
import android.content.ContentValues;
import android.net.Uri;
import android.provider.MediaStore;
import android.webkit.JavascriptInterface;
import android.widget.Toast;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;

/** Saves the page's files in the shared Download folder, since a WebView cannot download a blob. */
public final class Downloads {
  private final Activity activity;

  Downloads(Activity activity) {
    this.activity = activity;
  }

  /** The page calls this as bigmoeShell.save, on a thread of the WebView's. */
  @JavascriptInterface
  public void save(String name, String text) {
    try {
      write(name, text);
      say("Saved " + name + " in Download.");
    } catch (IOException | RuntimeException e) { // the media store's failures arrive unchecked
      say(name + " was not saved: " + e.getMessage());
    }
  }

  private void write(String name, String text) throws IOException {
    ContentResolver store = activity.getContentResolver();
    ContentValues entry = new ContentValues();
    entry.put(MediaStore.MediaColumns.DISPLAY_NAME, name);
    entry.put(MediaStore.MediaColumns.IS_PENDING, 1); // hidden until whole, and else removed by the system
    Uri file = store.insert(MediaStore.Downloads.EXTERNAL_CONTENT_URI, entry);
    if (file == null) {
      throw new IOException("the Download folder refused it");
    }
    try (OutputStream out = store.openOutputStream(file)) {
      out.write(text.getBytes(StandardCharsets.UTF_8));
    }
    entry.clear();
    entry.put(MediaStore.MediaColumns.IS_PENDING, 0);
    store.update(file, entry, null, null);
  }

  private void say(final String text) {
    activity.runOnUiThread(new Runnable() {
      @Override
      public void run() {
        Toast.makeText(activity, text, Toast.LENGTH_LONG).show();
      }
    });
  }
}
