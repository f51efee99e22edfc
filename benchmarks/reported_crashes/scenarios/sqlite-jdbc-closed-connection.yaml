title: Clearing the progress handler of a closed connection
issue: https://github.com/xerial/sqlite-jdbc/issues/405
crashed_with: ["maven:org.xerial:sqlite-jdbc:3.25.2"]
steps:
  - java: |
      import org.sqlite.*;
      var database = new SQLiteDataSource().getConnection();
      database.close();
      ProgressHandler.clearHandler(database);
