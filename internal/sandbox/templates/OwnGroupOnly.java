package org.apache.hadoop.security;

import java.util.Collections;
import java.util.List;

/**
 * Puts each user in a group of the same name. Hadoop 1's own mapping starts a
 * process at every call by a user who has no Unix account.
 */
public class OwnGroupOnly implements GroupMappingServiceProvider {
  public List<String> getGroups(String user) {
    return Collections.singletonList(user);
  }

  public void cacheGroupsRefresh() {}

  public void cacheGroupsAdd(List<String> groups) {}
}
