import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

import org.apache.hadoop.fs.BlockLocation;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PositionedReadable;
import org.apache.hadoop.fs.Seekable;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;
import org.apache.hadoop.util.VersionInfo;

/** Files in memory, with what one machine cannot have: many hosts, racks and huge sizes. */
public class TreeFileSystem extends FileSystem {
  private static final Map<String, Entry> ENTRIES = new HashMap<>();

  final Map<String, ByteArrayOutputStream> written = new HashMap<>();

  private static class Entry {
    Path path;
    boolean isDir;
    long size, blockSize;
    byte[] content;
    final List<BlockLocation> blocks = new ArrayList<>();
    final List<Entry> children = new ArrayList<>();

    FileStatus status() { return new FileStatus(size, isDir, 1, blockSize, 0, path); }
  }

  /** Takes path, isDir, size, block size, content, and for each block "offset length [host address rack]...". */
  static void add(String[] fields) {
    Entry entry = new Entry();
    entry.path = new Path("hdfs", "tree", fields[1]);
    entry.isDir = Boolean.parseBoolean(fields[2]);
    entry.size = Long.parseLong(fields[3]);
    entry.blockSize = Long.parseLong(fields[4]);
    entry.content = Base64.getDecoder().decode(fields[5]);
    for (String block : Arrays.asList(fields).subList(6, fields.length)) {
      String[] words = block.split(" ");
      int count = (words.length - 2) / 3;
      String[] hosts = new String[count], addresses = new String[count], places = new String[count];
      for (int i = 0; i < count; i++) {
        hosts[i] = words[2 + 3 * i];
        addresses[i] = words[3 + 3 * i];
        places[i] = words[4 + 3 * i] + "/" + addresses[i];
      }
      entry.blocks.add(new BlockLocation(addresses, hosts, places, Long.parseLong(words[0]), Long.parseLong(words[1])));
    }
    ENTRIES.put(fields[1], entry);
    if (entry.path.getParent() != null) {
      ENTRIES.get(entry.path.getParent().toUri().getPath()).children.add(entry);
    }
  }

  private static Entry find(Path path) throws FileNotFoundException {
    Entry entry = ENTRIES.get(path.toUri().getPath());
    if (entry == null) {
      throw new FileNotFoundException(path.toString());
    }
    return entry;
  }

  public FileStatus getFileStatus(Path path) throws IOException { return find(path).status(); }

  public FileStatus[] listStatus(Path path) throws IOException {
    if (VersionInfo.getVersion().startsWith("1.") && !exists(path)) {
      return null;
    }
    Entry entry = find(path);
    return (entry.isDir ? entry.children : Arrays.asList(entry)).stream().map(Entry::status).toArray(FileStatus[]::new);
  }

  public BlockLocation[] getFileBlockLocations(FileStatus file, long start, long length) throws IOException {
    return find(file.getPath()).blocks.toArray(new BlockLocation[0]);
  }

  public FSDataInputStream open(Path path, int buffer) throws IOException {
    return new FSDataInputStream(new Content(find(path).content));
  }

  public FSDataOutputStream create(Path path, FsPermission permission, boolean overwrite, int buffer, short replication,
      long blockSize, Progressable progress) throws IOException {
    written.put(path.getName(), new ByteArrayOutputStream());
    return new FSDataOutputStream(written.get(path.getName()), null);
  }

  public FSDataOutputStream create(Path path) throws IOException { return create(path, null, true, 0, (short) 1, 0, null); }
  public URI getUri() { return URI.create("hdfs://tree"); }
  public Path getWorkingDirectory() { return new Path("hdfs://tree/"); }
  public void setWorkingDirectory(Path path) {}
  public FSDataOutputStream append(Path path, int buffer, Progressable progress) { throw new UnsupportedOperationException(); }
  public boolean rename(Path from, Path to) { return false; }
  public boolean delete(Path path) { return false; }
  public boolean delete(Path path, boolean recursive) { return false; }
  public boolean mkdirs(Path path, FsPermission permission) { return false; }

  private static class Content extends ByteArrayInputStream implements Seekable, PositionedReadable {
    Content(byte[] bytes) { super(bytes); }

    public void seek(long to) { pos = (int) to; }
    public long getPos() { return pos; }
    public boolean seekToNewSource(long to) { return false; }
    public int read(long at, byte[] into, int offset, int length) { throw new UnsupportedOperationException(); }
    public void readFully(long at, byte[] into, int offset, int length) { throw new UnsupportedOperationException(); }
    public void readFully(long at, byte[] into) { throw new UnsupportedOperationException(); }
  }
}
